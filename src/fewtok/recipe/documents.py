"""Reading the documents of a recipe's source, each with its group."""

from collections.abc import Iterator

from fewtok.corpus import Corpus, Document
from fewtok.corpus.groups import NO_VALUE, group_of
from fewtok.corpus.messages import NoTextField, quoted_names
from fewtok.domains import corpus_for
from fewtok.recipe.recipe import SourceRecipe
from fewtok.recipe.transforms import TemplatedCorpus
from fewtok.runtime.errors import InputError
from fewtok.tokenizer.alphabet import Alphabet
from fewtok.tokenizer.chat_renderer import ChatRenderer, reading_chats

MAX_GROUPS = 10_000


def source_corpus(source: SourceRecipe, alphabet: Alphabet, chats: ChatRenderer | None) -> Corpus:
    """The text of a chat is a `ChatText`, unless the source says how to make plain text of it."""
    if source.template:
        return TemplatedCorpus(source.files, source.template, source.reading)
    return corpus_for(alphabet, source.files, reading_chats(source.reading, [chats]))


def grouped_documents(source: SourceRecipe, corpus: Corpus) -> Iterator[tuple[str, Document]]:
    """Those that meet `where`. A group is the whole source, or its documents with one value of `by`."""
    document, groups = None, set[str]()
    try:
        for document in corpus.documents():
            if all(condition.holds(document) for condition in source.conditions):
                groups.add(group := _group_name(source, document))
                if len(groups) > MAX_GROUPS:
                    raise InputError(
                        f"{source.by!r} has over {MAX_GROUPS:,} values. Give `by` a field such as language."
                    )
                yield group, document
    except NoTextField as error:
        if source.reading.text_field or source.template:
            raise
        raise NoTextField(
            f'{error} Records of several parts need a template, such as "{{messages}}" or '
            '"{prompt}\\n{chosen}", and chats a tokenizer with a chat template, as `train --chat` gives.'
        ) from error
    if document is None:
        raise InputError("it holds no text. Check its path and its text_field.")
    if not groups:
        raise InputError(
            f"no record meets `where` (their fields: {quoted_names(document.fields) or 'none'}). Change it."
        )
    if source.by and groups == {f"{source.name}/{NO_VALUE}"}:
        raise InputError(f"no record has a value for {source.by!r}. Give `by` one of their fields.")


def _group_name(source: SourceRecipe, document: Document) -> str:
    if source.by is None:
        return source.name
    return f"{source.name}/{group_of(document.fields, document.source, source.by) or NO_VALUE}"
