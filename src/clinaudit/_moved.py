"""Keeps old module paths importable, since pickle and skops files name their classes' modules."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each path that a released model file can name, and the module that now has its classes.
_MOVED = {
    "clinaudit.imaging.networks.model": "clinaudit.imaging.networks.loading.model",
    "clinaudit.rules.columns": "clinaudit.rules.evaluation.columns",
    "clinaudit.rules.conditions": "clinaudit.rules.language.conditions",
    "clinaudit.rules.formulas": "clinaudit.rules.language.formulas",
    "clinaudit.rules.scores": "clinaudit.rules.language.scores",
}


class MovedModules(MetaPathFinder, Loader):
    """An import hook, so that nothing is imported until a file asks for it."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Claim the old paths, and no others."""
        return ModuleSpec(name, self) if name in _MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        """Put the new module in the old one's place."""
        sys.modules[module.__name__] = import_module(_MOVED[module.__name__])


sys.meta_path.append(MovedModules())
