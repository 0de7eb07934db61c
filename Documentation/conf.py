# SPDX-License-Identifier: MIT
"""Sphinx settings. scripts/build-docs provides the environment."""

import os
import sys
from pathlib import Path

HERE: Path = Path(__file__).resolve().parent

project: str = "Ferry"
author: str = "The Ferry contributors"
version: str = os.environ.get("FERRY_VERSION", "")
release: str = version
highlight_language: str = "none"
html_show_copyright: bool = False
smartquotes: bool = False

man_pages: list[tuple[str, str, str, str, int]] = [
    ("ferry-run", "ferry-run", "run a command where Ferry's driver is loaded", "", 1),
    ("ferry-c++", "ferry-c++", "compile Ascend C sources for Ferry", "", 1),
    ("ferry-smi", "ferry-smi", "show what Ferry's driver holds", "", 1),
]

if "KERNEL_DOC" in os.environ:
    sys.path.insert(0, os.environ["KERNEL_DOC"])
    extensions: list[str] = ["kerneldoc"]
    kerneldoc_bin: str = os.environ["KERNEL_DOC"] + "/kernel-doc"
    kerneldoc_srctree: str = str(HERE.parent)
    os.environ["srctree"] = kerneldoc_srctree
    c_id_attributes: list[str] = ["__user"]
else:
    # Only the commands' pages, in which links to the rest of the manual become plain text.
    root_doc: str = "ferry-run"
    include_patterns: list[str] = [page[0] + ".rst" for page in man_pages]
    suppress_warnings: list[str] = ["ref.doc", "ref.ref"]
    rst_prolog: str = ":orphan:\n"
