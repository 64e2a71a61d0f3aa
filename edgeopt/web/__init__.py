"""The page that `[web] listen` serves, and the words and pictures that commands share with it."""
