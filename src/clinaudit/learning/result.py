"""What a study returns."""

import pandas as pd

from clinaudit.errors import InputError, option
from clinaudit.predictors import StudyModel
from clinaudit.results import Result, estimates_table
from clinaudit.results.study import StudyData


class StudyResult(Result[StudyData]):
    """The figures that `study` returns, and the way to its final model.

    `result["alphas"]` has the metrics at each α, `result["explanations"]` the comparison of
    extracted rules with the protocol, and `result["recommendation"]` the α to use.
    """

    KIND = "study"

    @property
    def trade(self) -> pd.DataFrame:
        """For each α, the rows kept, newly wrong, fixed and so on, in a pass through the table."""
        rows = {entry["alpha"]: entry["changes"] for entry in self.data["alphas"]}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("alpha")

    @property
    def metrics(self) -> pd.DataFrame:
        """The standard and relative metrics for each α, as means over test folds."""
        rows = {
            (entry["alpha"], prefix + name): estimate
            for entry in self.data["alphas"]
            for prefix, section in (("", entry["performance"]), ("relative_", entry["relative"]))
            for name, estimate in section.items()
        }
        return estimates_table(rows, ["alpha", "metric"])

    def final_model(self, alpha: float | None = None) -> StudyModel:
        """Train a model on all the study's rows.

        Parameters
        ----------
        alpha : float, optional
            The extra weight; by default the recommended one.

        Returns
        -------
        StudyModel
            It predicts from a table of raw values, and `save` writes it as a skops file.

        Raises
        ------
        InputError
            If this result was loaded from a file, which holds no rows to train on, or if no α is
            given and none is recommended.
        """
        if "train" not in self._attachments:
            raise InputError("Stored results hold no patient rows to train on. Run study again.")
        alpha = self.data["recommendation"]["alpha"] if alpha is None else alpha
        if alpha is None:
            raise InputError(
                "No α is recommended, as no model tells the outcomes apart. Run the study with "
                f"another {option('threshold')}, or choose one with "
                f"{option('alpha', flag='--save-alpha')}."
            )
        return self._attachments["train"](alpha)
