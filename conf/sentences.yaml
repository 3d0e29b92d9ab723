# @package sentences
model: google-bert/bert-base-cased
causal_model: openai-community/gpt2
revision: null  # of the model that defines the law
words: null  # 7, or as many as the template has
template: null  # as 'The _ _ _ _ _ _.', or a file
lexicon: null  # a list or a file
vocabulary: auto  # single_tokens or open
context: {before: "", after: ""}
temperature: 1.0
device: auto
precision: auto  # or float32, float16, bfloat16, int8
compile: false

# These shape the proposals of mh_pll and mh_raw, never their law.
proposal_temperature: null
top_k: null
top_p: null

# Measures that cost model rows.
corpus: null
reference_draws: 0
rectangles: 0
exact_analysis: false
coupling_pairs: 0

sampler: gibbs
chains: 16
burn_in: null  # null: a length that suits the sampler
sweeps: null
