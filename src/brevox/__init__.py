"""Speaker verification that stays accurate and honest on a few seconds of speech."""
