//! Tests of finding and wrapping functions.
