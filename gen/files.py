"""Lays the rendered kernels out as files."""

import json
from collections import defaultdict

from gen.isas import ISAS
from gen.kernels import NOTICE, Kernel, header, render, sections


def generate() -> dict[str, str]:
    """The text of each file, by its path under csrc/generated."""
    files: dict[str, str] = {}
    kernels: list[Kernel] = []
    for isa in ISAS:
        files[f"{isa.name}/simd.h"] = header(isa)
        # One file for each operation: compilers take a while over the intrinsics' headers.
        texts = defaultdict(list)
        for section in sections(isa):
            texts[section.reducer.fold].append(section.text)
            kernels += section.kernels
        for operation, parts in texts.items():
            text = render("files/kernels.c.j2", isa=isa, operation=operation, sections=parts)
            files[f"{isa.name}/{operation}.c"] = text
    files["kernels.h"] = render("files/kernels.h.j2", isas=ISAS, kernels=kernels)
    files["table.c"] = render("files/table.c.j2", isas=ISAS, kernels=kernels)
    isas = {isa.name: {"architecture": isa.architecture, "flags": isa.flags} for isa in ISAS}
    files["build.json"] = json.dumps({"notice": NOTICE, "isas": isas}, indent=1) + "\n"
    return files
