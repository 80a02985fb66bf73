"""The Python functions of companies.toml, for --load-tools."""

import re

from babyagi import reads


@reads
def split_names(text):
    return [name.strip() for name in re.split(r"[,\n]", text) if name.strip()]


def names_every_company(text, companies):
    missing_names = [name for name in companies if name not in text]
    return f"it leaves out {', '.join(missing_names)}" if missing_names else True


def get_functions():
    return [split_names, names_every_company]
