# The targets for libFuzzer, and the suite that replays their corpus.
