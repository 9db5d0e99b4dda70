"""Words for the outcomes, since a bare 1 or 0 tells a clinician nothing."""

from collections.abc import Iterable, Mapping

from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.tables import label_key

_UNINFORMATIVE = {"yes", "no", "y", "n", "t", "f", "positive", "negative"}


class OutcomeWords:
    """``words`` are the organiser's, and override the protocol's or audit's ``defaults``.

    A label that needs words and has none follows ``subject``.
    """

    def __init__(
        self,
        words: Mapping[object, str],
        known: Iterable[str],
        subject: str,
        defaults: Mapping[str, str] | None = None,
    ) -> None:
        self.known = {label_key(label): label for label in known}
        given = [*(defaults or {}).items(), *words.items()]
        self.words, self.subject = {label_key(k): text for k, text in given}, subject
        for label in words:
            if label_key(label) not in self.known:
                raise InputError(
                    f"{option('labels', flag='--label')} names {quoted(label)}, "
                    f"but the outcomes are {listing(self.known.values())}."
                )

    def __call__(self, label: str) -> str:
        if self._bare(label):
            return f"{self.subject} = {label}"
        return self.words.get(label_key(label), label)

    def cautions(self) -> list[str]:
        """A warning for the organiser, if any label still lacks words."""
        bare = [self(label) for label in self.known.values() if self._bare(label)]
        remedy = f"Put them in words with {option('labels', flag='--label VALUE=WORDS')}."
        return [f"Raters see outcomes as {listing(bare)}. {remedy}"] if bare else []

    def _bare(self, label: str) -> bool:
        key = label_key(label) or ""
        return key not in self.words and (key in _UNINFORMATIVE or key.lstrip("-").isdecimal())
