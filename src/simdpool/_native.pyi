"""The cffi extension. csrc/bindings.py names the headers that declare what `lib` holds."""

from typing import Any

ffi: Any
lib: Any
