"""From labelled texts to token ids, word vectors and packed batches. `corpus.py` puts the steps together."""
