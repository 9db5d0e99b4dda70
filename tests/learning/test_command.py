import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from clinaudit.predictors import load_model

SMALL = ("--alphas", "1.5", "--leaves", "2,4", "--folds", 3, "--repeats", 1)
# Four tasks of stacked networks.
SPREAD = ("--alphas", "1.5", "--leaves", "3", "--folds", 4, "--repeats", 20)


@pytest.fixture(scope="module")
def data(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "cohort.csv"
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def command(data, protocol):
    def command_(*options, path=data, positive="ill", rules=protocol):
        given = ("--protocol", rules, "--truth", "Outcome", "--positive", positive)
        return ("study", path, *given, *options)

    return command_


@pytest.fixture(scope="module")
def alone(cli_json, command):
    return cli_json(*command(*SPREAD))


def test_the_json_has_the_keys_that_scripts_rely_on(alone):
    assert (alone["format"], alone["kind"], alone["positive"]) == (1, "study", "ill")
    assert (alone["threshold"], len(alone["protocol"]["hash"])) == (0.5, 64)
    assert [entry["alpha"] for entry in alone["alphas"]] == [0, 1.5]
    estimates = [
        x for a in alone["alphas"] for s in ("performance", "relative") for x in a[s].values()
    ]
    for side in ("data_driven", "integrated"):
        found = alone["explanations"][0][side]
        assert list(found["similarity"]) == ["xnor", "jaccard", "dice", "cosine"]
        estimates += [found["fidelity"], found["robustness"], *found["similarity"].values()]
    assert all(x["low"] <= x["value"] <= x["high"] <= 1 and x["n"] == 80 for x in estimates)


def test_two_jobs_give_the_results_of_one(cli_json, command, alone):
    assert cli_json(*command(*SPREAD, "--jobs", 2)) == alone
    forest = command(*SMALL, "--estimator", "boosting")
    assert cli_json(*forest, "--jobs", 2) == cli_json(*forest)


@pytest.fixture
def cluster(tmp_path):
    """A client of a real scheduler on loopback, and its two workers' processes by name."""
    distributed = pytest.importorskip("distributed")
    file, processes = tmp_path / "scheduler.json", {}
    shared = ["--host", "127.0.0.1", "--scheduler-file", file, "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    starts = {"scheduler": ["scheduler", "--port", "0"]}
    starts |= {name: ["worker", "--no-nanny", "--nthreads", "1", "--name", name] for name in "ab"}
    try:
        for name, start in starts.items():
            line = [sys.executable, "-m", "dask", *start, *shared]
            processes[name] = subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.DEVNULL)
        with distributed.Client(scheduler_file=file, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_same_results(cli_json, command, alone, cluster):
    client, processes = cluster
    workers = client.scheduler_info()["workers"]
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(cli_json, *command(*SPREAD, "--scheduler", client.scheduler.address))
        while not (busy := [address for address, tasks in client.processing().items() if tasks]):
            assert not running.done(), running.result()
            time.sleep(0.01)
        processes[workers[busy[0]]["name"]].kill()
        assert running.result() == alone


def test_an_untidy_table_gives_the_results_of_a_clean_one(cli_json, command, table, tmp_path):
    untidy = table.assign(
        Outcome=table["Outcome"].mask(table.index % 7 == 6, table["Outcome"].str.upper() + " ")
    )
    untidy["Smoking"] = table["Smoking"].mask(table.index % 5 == 0, table["Smoking"].str.title())
    untidy["Glucose"] = table["Glucose"].astype(object).mask(table["Glucose"] == 0, "n/a")
    untidy["BMI"] = table["BMI"].map("{:.1f}".format).str.replace(".", ",")
    untidy = untidy.rename(columns={"Glucose": " GLUCOSE", "Outcome": "outcome "})
    text = untidy.to_csv(sep=";", index=False).replace("\n", "\r\n;;;\r\n", 3)
    (tmp_path / "untidy.csv").write_text(f"Export of visits;;;\n\n{text}", encoding="utf-8-sig")
    table.to_parquet(tmp_path / "cohort.parquet")
    table.to_excel(tmp_path / "cohort.xlsx", index=False, startrow=2)
    clean = cli_json(*command(*SMALL))
    for name in ("untidy.csv", "cohort.parquet", "cohort.xlsx"):
        found = cli_json(*command(*SMALL, path=tmp_path / name))
        assert (found["alphas"], found["explanations"]) == (clean["alphas"], clean["explanations"])


def test_a_stray_cell_is_named_and_nothing_is_written(cli, command, table, tmp_path):
    table.assign(CRP=[*range(100), "haemolysed", *range(139)]).to_csv(
        tmp_path / "stray.csv", index=False
    )
    failed = cli(*command("--out", tmp_path / "out", path=tmp_path / "stray.csv"), code=2)
    assert "column 'CRP', row 102: 'haemolysed' is not a number" in failed.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--alphas", "-1"), "never negative"),
        (("--leaves", "1"), "--leaves takes whole numbers from 2"),
        (("--repeats", "334", "--folds", "3"), "--repeats 333 or fewer"),
        (("--alphas", "0;1"), "separated by commas"),
        (("--save-model", "model.pkl"), "ending in .skops"),
        (("--save-alpha", "1"), "needs --save-model"),
    ],
)
def test_bad_options_exit_with_2(cli, command, options, message):
    assert message in cli(*command(*options), code=2).stderr


def test_an_audit_of_the_saved_model_warns_of_its_training_rows(cli, command, tmp_path):
    path = tmp_path / "models/final.skops"
    cli(*command(*SMALL, "--save-model", path, "--save-alpha", 2))
    assert load_model(path).alpha_ == 2
    assert "trained on" in cli("audit", *command("--model", path)[1:]).stderr


def test_the_report_works_offline_and_keeps_labels_as_text(
    cli, command, table, protocol, tmp_path, open_report
):
    label, rules, path = "<script>$x$", tmp_path / "rules.yaml", tmp_path / "odd.csv"
    rules.write_text(protocol.read_text().replace("then: ill", f"then: '{label}'"))
    table.replace("ill", label).rename(columns={"Smoking": "<b>"}).to_csv(path, index=False)
    printed = cli(*command(*SMALL, "--out", tmp_path, path=path, positive=label, rules=rules))
    page = open_report(tmp_path / "report.html")
    text = page.inner_text("main")
    assert printed.stdout.splitlines()[0].removeprefix("Medium: ") in text
    assert all(words in text for words in (label, "<b>", "same folds that measured it"))
    assert (page.locator("script").count(), page.locator("figure svg").count()) == (0, 19)
