"""Digests of users' functions and objects, which are equal across processes until they are edited.

Pickle-based hashers (dill, cloudpickle, joblib) record an importable function by its name alone,
so they miss an edit to its body. This walk uses pickle's protocol only to read an object's state.
"""

import copyreg
import dis
import hashlib
import importlib
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from pickle import PickleBuffer
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

_LIBRARIES = (
    Path(__file__).parent.parent,
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *(folder for folder in site.getsitepackages() if folder != sys.prefix),
)
_ATOMS = (type(None), type(...), bool, int, float, complex, str)
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_CODE = ("code", "consts", "names", "varnames", "argcount", "kwonlyargcount", "exceptiontable")
# Attributes that Python sets itself. They vary with the process, and not with behaviour.
_IGNORED = {"_abc_impl", "__slotnames__", "__firstlineno__", "__annotations__", "__module__"}
_IGNORED |= {"__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__"}
_IGNORED |= {"__dict__", "__weakref__"}


def digest(value: Any) -> str | None:
    """Return a digest of `value` with all the code and data that it refers to.

    Returns None if some of that cannot be read, as with an open file or a connection.
    """
    try:
        return _digest(value, {}).hex()[:16]
    except Exception:  # an object may refuse to give its state with any error
        return None


def _digest(value: Any, seen: dict[int, tuple[Any, bytes]], depth: int = 0) -> bytes:
    if type(value) in _ATOMS:
        return _sha256(ascii(value).encode())
    if type(value) in (bytes, bytearray, PickleBuffer):
        return _sha256(b"bytes" + _sha256(PickleBuffer(value).raw()))
    if id(value) not in seen:
        # `seen` holds the value so that its id is not reused. A cycle finds this placeholder.
        seen[id(value)] = value, b"cycle %d" % depth
        parts = [_digest(part, seen, depth + 1) for part in _parts(value)]
        if type(value) in (set, frozenset):
            parts.sort()
        kind = type(value).__name__.encode()
        seen[id(value)] = value, _sha256(b"".join([kind, *parts]))
    return seen[id(value)][1]


def _sha256(data: Any) -> bytes:
    return hashlib.sha256(data).digest()


def _parts(value: Any) -> Any:
    """Return the values that decide how `value` behaves."""
    if type(value) in (list, tuple, set, frozenset):
        return value
    if type(value) in (dict, MappingProxyType):
        return list(value.items())
    if isinstance(value, CodeType):
        return [getattr(value, f"co_{name}") for name in _CODE]
    if isinstance(value, FunctionType):
        code, cells = value.__code__, [cell.cell_contents for cell in value.__closure__ or ()]
        home = sys.modules.get(value.__globals__.get("__name__", ""))
        outside = home if _is_library(home) else list(_globals_read(code, value.__globals__))
        return code, value.__defaults__, value.__kwdefaults__, vars(value), cells, outside
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, ModuleType):
        if not _is_library(value):
            return _members(value)
        release = getattr(sys.modules.get(value.__name__.partition(".")[0]), "__version__", "")
        source = getattr(value, "__file__", None)
        return value.__name__, str(release), source and Path(source).read_bytes()
    if isinstance(value, type):
        if _is_library(home := sys.modules.get(value.__module__)):
            return value.__qualname__, home
        return value.__name__, value.__bases__, _members(value)
    return _state(value)


def _state(value: Any) -> Any:
    if isinstance(value, _LOCKS):
        return ()
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        data = value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
        return str(value.dtype), tuple(value.shape), _sha256(data)
    reducer = copyreg.dispatch_table.get(type(value))
    state = reducer(value) if reducer else value.__reduce_ex__(5)
    if isinstance(state, str):  # a global's name: a built-in, or a wrapper such as lru_cache
        home = sys.modules.get(getattr(value, "__module__", None) or "builtins")
        return state, getattr(value, "__wrapped__", home)
    return [list(part) if isinstance(part, Iterator) else part for part in state]


def _globals_read(code: CodeType, names: dict[str, Any]) -> Iterator[Any]:
    """Yield the globals and the modules that `code` and the functions inside it use."""
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in names:
            yield names[step.argval]
        elif step.opname == "LOAD_GLOBAL" and step.argval == "globals":
            yield {name: value for name, value in names.items() if name not in _IGNORED}
        elif step.opname == "IMPORT_NAME":
            yield importlib.import_module(step.argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals_read(constant, names)


def _members(owner: type | ModuleType) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in vars(owner).items() if name not in _IGNORED]


def _is_library(module: ModuleType | None) -> bool:
    """Return whether `module` is installed code, which its version and source file identify."""
    name = getattr(module, "__name__", "__main__")
    if name != "__main__" and (source := getattr(module, "__file__", None)):
        return any(Path(source).is_relative_to(str(folder)) for folder in _LIBRARIES)
    return name.partition(".")[0] in sys.stdlib_module_names
