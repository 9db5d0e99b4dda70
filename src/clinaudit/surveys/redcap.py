"""A questionnaire as a REDCap data dictionary."""

import pandas as pd

from clinaudit.surveys.scales import CHOICES, Scale
from clinaudit.tables import to_csv_text

_COLUMNS = (
    "Variable / Field Name",
    "Form Name",
    "Section Header",
    "Field Type",
    "Field Label",
    "Choices, Calculations, OR Slider Labels",
    "Field Note",
    "Text Validation Type OR Show Slider Number",
    "Text Validation Min",
    "Text Validation Max",
    "Identifier?",
    "Branching Logic (Show field only if...)",
    "Required Field?",
    "Custom Alignment",
    "Question Number (surveys only)",
    "Matrix Group Name",
    "Matrix Ranking?",
    "Field Annotation",
)


def data_dictionary(scale: Scale) -> str:
    """CSV for one form: the record identifier that REDCap needs first, the items, the credit."""

    def field(name: str, kind: str, label: str) -> dict[str, str]:
        form = scale.name.casefold().replace(" ", "_")
        return {_COLUMNS[0]: name, "Form Name": form, "Field Type": kind, "Field Label": label}

    choices = " | ".join(f"{code}, {label}" for code, label in enumerate(CHOICES, 1))
    matrix = {_COLUMNS[5]: choices, "Required Field?": "y", "Matrix Group Name": scale.key}
    items = [
        field(f"{scale.key}_{number}", "radio", item.statement) | matrix
        for number, item in enumerate(scale.items, 1)
    ]
    items[0]["Section Header"] = "How far do you agree with each statement?"
    credit = field(f"{scale.key}_credit", "descriptive", f"{scale.name}: {scale.credit}.")
    rows = [field("record_id", "text", "Record ID"), *items, credit]
    return to_csv_text(pd.DataFrame(rows, columns=_COLUMNS).fillna(""))
