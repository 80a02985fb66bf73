from babyagi.sources.parsers import parse


async def read(address, content, content_type=""):
    return await parse(address, content.encode() if isinstance(content, str) else content, content_type)


def texts(document):
    return [passage.text for passage in document.passages]


def sections(document):
    return [(passage.heading, passage.text) for passage in document.passages]
