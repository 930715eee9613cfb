"""A tiny BERT with random weights, whose vocabulary covers the lower-case letters."""

import string

import torch
import transformers

MAX_SUBWORDS = 16


def save_encoder(directory, seed):
    """Save the tokenizer and a model initialised from `seed`, and return the directory's path."""
    subwords = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "dog"]
    subwords += [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase]
    vocabulary = {subword: index for index, subword in enumerate(subwords)}
    transformers.BertTokenizer(vocabulary, model_max_length=MAX_SUBWORDS + 2).save_pretrained(
        directory
    )
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(subwords), num_hidden_layers=6, **sizes)
    torch.manual_seed(seed)
    transformers.BertModel(config).save_pretrained(directory)
    return str(directory)
