"""Sentences from language models. The only part of the library that imports torch."""
