"""From the typed IR to code that can be called: LLVM's text, its compiler and linker, and the cache on disk."""
