"""Consoles that never read text from users or models as markup."""

from rich.console import Console

from gov.viewer.wording import one_line, printable

__all__ = ["err", "one_line", "out", "printable"]

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
