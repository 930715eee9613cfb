"""Run UDPipe as a process: `train|parse|annotate`, then the arguments of that mode's function."""

import sys
from collections.abc import Iterator
from pathlib import Path

from ufal import udpipe


def read_sentences(path: str) -> Iterator[udpipe.Sentence]:
    reader = udpipe.InputFormat.newConlluInputFormat()
    reader.setText(Path(path).read_text(encoding="utf-8"))
    while reader.nextSentence(sentence := udpipe.Sentence()):
        yield sentence


def train_model(
    treebank: str, model: str, tokenizer: str = "none", tagger: str = "none", parser: str = ""
) -> None:
    """Train `model`. The last three arguments are UDPipe's options; "" selects its defaults."""
    sentences = udpipe.Sentences()
    for sentence in read_sentences(treebank):
        sentences.push_back(sentence)
    model_bytes = udpipe.Trainer.train(
        "morphodita_parsito", sentences, udpipe.Sentences(), tokenizer, tagger, parser
    )
    Path(model).write_bytes(model_bytes)


def parse_file(model: str, source: str, output_path: str, beam: str) -> None:
    parser = udpipe.Model.load(model)
    writer = udpipe.OutputFormat.newConlluOutputFormat()
    with open(output_path, "w", encoding="utf-8") as file:
        for sentence in read_sentences(source):
            parser.parse(sentence, f"beam_search={beam}")
            file.write(writer.writeSentence(sentence))


def annotate_text(model: str, source: str, output_path: str, stage_options: str = "") -> None:
    """Annotate raw text with the defaults. If `stage_options` is "none", only segment it."""
    loaded_model = udpipe.Model.load(model)
    pipeline = udpipe.Pipeline(loaded_model, "tokenize", stage_options, stage_options, "conllu")
    error = udpipe.ProcessingError()
    annotated_text = pipeline.process(Path(source).read_text(encoding="utf-8"), error)
    if error.occurred():
        raise SystemExit(error.message)
    Path(output_path).write_text(annotated_text, encoding="utf-8")


if __name__ == "__main__":
    {"train": train_model, "parse": parse_file, "annotate": annotate_text}[sys.argv[1]](
        *sys.argv[2:]
    )
