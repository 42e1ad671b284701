# Trains the published architectures on SST and SST-B in the time that two cores allow. See docs/benchmarks.md.
vectors: glove
corpus: {repeats: false}
network: {width: 32, embedding_dropout: 0.3, conv_dropout: 0.1, gru_dropout: 0.1, attention_dropout: 0.1}
training: {batch_size: 128, vector_rate: 1, lanes: 1}
retrain: {passes: 6, refit: false}
grid: {rate: 0.02, l2: 0.00001}
