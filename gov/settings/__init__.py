"""The settings, and the files and layers that they come from."""

from gov.settings.layers import load_settings
from gov.settings.schema import DEFAULT_MODEL, Settings

__all__ = ["DEFAULT_MODEL", "Settings", "load_settings"]
