import io

import pytest
import toy_language as toy


@pytest.fixture(scope="session")
def pipeline():
    dev = io.StringIO(toy.format_conllu(toy.generate_sentences(40, toy.UNSEEN_STEMS, seed=1)))
    return toy.train_pipeline(toy.generate_sentences(300), dev=dev)


@pytest.fixture(scope="session")
def pipeline_file(pipeline, tmp_path_factory):
    path = tmp_path_factory.mktemp("pipeline") / "toy.pparse"
    pipeline.save(path)
    return path


@pytest.fixture(scope="session")
def gold():
    """Sentences whose nouns, verbs and names are not in the training data."""
    return toy.generate_sentences(60, toy.UNSEEN_STEMS, seed=2)


@pytest.fixture(scope="session")
def spaceless():
    """Sentences of a script with no spaces, for training and for testing."""
    letters = {code: 0x4E00 + code for code in range(65, 123)} | {46: "。", 33: "！", 44: "，"}

    def respell_word(word):
        form = word.form.rstrip(".").translate(letters) or "。"
        return word._replace(form=form, lemma=form, no_space_after=True, multiword_token="")

    return [
        [[*map(respell_word, words)] for words in toy.generate_sentences(300, seed=seed)]
        for seed in (0, 1)
    ]


@pytest.fixture(scope="session")
def spaceless_pipeline(spaceless):
    return toy.train_pipeline(spaceless[0])


@pytest.fixture(scope="session")
def spaced():
    """Training and test sentences of a language whose nouns contain a space."""

    def respell_word(word):
        is_noun = word.upos == "NOUN"
        return (
            word._replace(form=f"con {word.form}", lemma=f"con {word.lemma}") if is_noun else word
        )

    return [
        [[*map(respell_word, words)] for words in toy.generate_sentences(200, stems)]
        for stems in (toy.SEEN_STEMS, toy.UNSEEN_STEMS)
    ]


@pytest.fixture(scope="session")
def spaced_pipeline(spaced):
    return toy.train_pipeline(spaced[0])
