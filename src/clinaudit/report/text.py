import sys

from clinaudit import text

sys.modules[__name__] = text
