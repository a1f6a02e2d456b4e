"""The names of `py4j.java_gateway`. All but these two can be imported, and not used."""

import sys
from functools import partial

from emberline.api.jvm import Gateway as JavaGateway
from emberline.api.jvm import java_import
from emberline.compat.absent import absent_member

__all__ = ["JavaGateway", "java_import"]

__getattr__ = partial(absent_member, sys.modules[__name__])
