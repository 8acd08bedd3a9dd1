"""A `cached_property` that takes no lock.

Up to Python 3.11, that of functools has one lock for all objects. Threads would take turns with
their own fits, and a child that is forked during such a turn would wait for ever.
"""

import functools
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or sys.version_info >= (3, 12):
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
