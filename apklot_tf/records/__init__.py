"""Block records: dataset readers, conversion, and streaming through tf.data."""
