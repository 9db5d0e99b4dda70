"""Words for the outcomes, since a bare 1 or 0 tells a clinician nothing."""

from collections.abc import Iterable, Mapping

from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.tables import label_key

_UNINFORMATIVE = {"yes", "no", "y", "n", "t", "f", "positive", "negative"}


class OutcomeWords:
    """``words`` are the organiser's, and override the protocol's or audit's ``defaults``.

    A label has its first spelling in ``known``, whoever gives it. One that needs words and
    has none follows ``subject``. Where a run set one label
    ``against_rest``, all the others read alike, as "not" that one: the run counts them as one
    answer, and two words for it would look like a disagreement.
    """

    def __init__(
        self,
        words: Mapping[object, str],
        known: Iterable[str],
        subject: str,
        defaults: Mapping[str, str] | None = None,
        against_rest: str | None = None,
    ) -> None:
        self.known: dict[str | None, str] = {}
        for spelling in known:
            self.known.setdefault(label_key(spelling), spelling)
        self.against_rest = against_rest
        if against_rest is not None:
            self.known.setdefault(label_key(self._rest), self._rest)
        given = [*(defaults or {}).items(), *words.items()]
        self.words, self.subject = {label_key(k): text for k, text in given}, subject
        for label in words:
            if label_key(label) not in self.known:
                raise InputError(
                    f"{option('labels', flag='--label')} names {quoted(label)}, "
                    f"but the outcomes are {listing(self.known.values())}."
                )

    def __call__(self, label: str) -> str:
        positive = self.against_rest
        if positive is None or label_key(label) == label_key(positive):
            return self.own(label)
        rest = f"{self.subject} ≠ {positive}" if self._bare(positive) else f"not {self(positive)}"
        return self.words.get(label_key(self._rest), rest)

    def own(self, label: str) -> str:
        """A label's words, even if it is one of the rest."""
        if label_key(label) == label_key(self._rest) and self.against_rest is not None:
            return self(label)
        label = self.known.get(label_key(label), label)
        if self._bare(label):
            return f"{self.subject} = {label}"
        return self.words.get(label_key(label), label)

    def cautions(self) -> list[str]:
        """A warning for the organiser, if any label still lacks words."""
        bare = [self.own(label) for label in self.known.values() if self._bare(label)]
        remedy = f"Put them in words with {option('labels', flag='--label VALUE=WORDS')}."
        return [f"Raters see outcomes as {listing(bare)}. {remedy}"] if bare else []

    @property
    def _rest(self) -> str:
        return f"not {self.against_rest}"

    def _bare(self, label: str) -> bool:
        key = label_key(label) or ""
        return key not in self.words and (key in _UNINFORMATIVE or key.lstrip("-").isdecimal())
