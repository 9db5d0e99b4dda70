"""What programs may rely on. A name can be added here, and never removed."""

import os
import subprocess
import sys
from importlib import import_module

import pytest

PUBLIC = {
    "clinaudit": "AuditResult CheckResult ClinauditWarning InputError RuleSet SimilarityResult "
    "audit check_protocol extract_rules load_protocol parse_protocol relative_accuracy "
    "relative_scorer relative_sensitivity relative_specificity rules_from_tree similarity "
    "AlertsResult AmendResult MendResult MendedClassifier MonitorResult alerts amend mend monitor",
    "clinaudit.learning": "ProtocolLoss ProtocolNetClassifier ProtocolWeightedClassifier "
    "StudyResult censoring_weights load_model protocol_right study",
    "clinaudit.imaging": "Geometry ImageModel TrainResult TrustResult build_manifest load_image "
    "read_annotations score_map train trust",
    "clinaudit.surveys": "SurveyResult scs_score survey sus_score",
    "clinaudit.review": "Review ReviewResult",
    "clinaudit.dossier": "CompareResult DossierResult PoolResult compare dossier judge "
    "load_criteria pool",
}


@pytest.mark.parametrize("package", PUBLIC)
def test_the_public_names_are_these_and_are_documented(package):
    module, names = import_module(package), PUBLIC[package].split()
    assert set(module.__all__) - {"__version__"} == set(names) - {"ProtocolLoss"}
    for name in names:
        assert name in dir(module)
        assert callable(getattr(module, name)) and getattr(module, name).__doc__


def imported_by(script):
    report = "; import sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script + report], text=True).split())


def test_the_command_line_starts_without_heavy_imports():
    assert not imported_by("import clinaudit.cli") & {"numpy", "pandas", "pydantic"}


def test_the_public_names_import_no_extra():
    loaded = imported_by("; ".join(f"from {package} import *" for package in PUBLIC))
    assert not loaded & {"torch", "fastapi", "onnxruntime", "dask"}


def test_output_is_utf8_under_a_windows_code_page(cli, tmp_path):
    (tmp_path / "rules.yaml").write_text(cli("example", "diabetes").stdout, "utf-8")
    command = [sys.executable, "-m", "clinaudit", "check", tmp_path / "rules.yaml"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "BMI ≥ 30" in printed.decode("utf-8")
