//! `init`, `--call`, `bless`, and the file as people save and type it.
