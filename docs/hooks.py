"""Adds to the site what is not a page of docs/: the README, the schemas and the API's entries."""

import json
import re
from importlib import import_module
from pathlib import Path

from mkdocs.structure.files import File

from clinaudit.results.schema import json_schema

ROOT = Path(__file__).parents[1]
# The other members of a rule set are internal.
OPTIONS = {"RuleSet": "    options: {members: [outcomes, hash, apply, explain, to_yaml, save]}\n"}


def on_files(files, config):
    readme = (ROOT / "README.md").read_text("utf-8")
    generated = {
        "index.md": re.sub(r'(\]\(|src=")docs/', r"\1", readme),
        "results.schema.json": json.dumps(json_schema(), indent=2),
        **{name: (ROOT / name).read_text("utf-8") for name in ("LICENSE", "NOTICE")},
    }
    for name, content in generated.items():
        files.append(File.generated(config, name, content=content))


def on_page_markdown(markdown, page, **_):
    # `file=NAME` tells the tests to save a block; on the site it becomes the block's title.
    markdown = re.sub(r"(?m)^(```\w+) file=(\S+)$", r'\1 title="\2"', markdown)
    markdown = markdown.replace("](../README.md", "](index.md")
    if page.file.src_uri != "api.md":
        return markdown
    return re.sub(r"(?m)^## `([\w.]+)`\n\n.*\n", _with_entries, markdown)


def _with_entries(section):
    package = import_module(section[1])
    names = [name for name in dir(package) if _is_exported(package, name)]
    return section[0] + "".join(f"\n::: {section[1]}.{x}\n{OPTIONS.get(x, '')}" for x in names)


def _is_exported(package, name):
    # ProtocolLoss is left out of __all__ so that `import *` works without PyTorch.
    return not name.startswith("_") and (name in package.__all__ or name == "ProtocolLoss")
