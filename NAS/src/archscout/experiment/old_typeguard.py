"""Lets NNI load on Python 3.14. `archscout_nnictl.pth` imports this in `nnictl` and in all that it starts.

NNI 3.0 pins a typeguard that imports `ast.Str`, and never uses it. The name is lent only for that import, because other
libraries take it as the sign of an older Python.
"""

import ast
from importlib import import_module
from unittest.mock import patch

with patch.object(ast, "Str", ast.Constant, create=True):
    import_module("typeguard")
