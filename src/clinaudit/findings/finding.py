"""Makes a finding of each severity. The keywords say what it is about, as in `model="forest"`."""

from clinaudit.results import Finding


def high(code: str, text: str, /, **subject: str) -> Finding:
    """Something that a committee would act on."""
    return Finding(code=code, severity="high", subject=subject, text=text)


def medium(code: str, text: str, /, **subject: str) -> Finding:
    """A real fault or doubt, which someone should look into."""
    return Finding(code=code, severity="medium", subject=subject, text=text)


def low(code: str, text: str, /, **subject: str) -> Finding:
    """Context, reassurance, or word that there are too few data to tell."""
    return Finding(code=code, severity="low", subject=subject, text=text)
