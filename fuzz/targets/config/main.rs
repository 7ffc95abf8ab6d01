//! Config files. The first character of an input says which file the rest is, or asks for an edit.

#![no_main]

#[path = "../host/base.rs"]
mod base;
mod edits;
mod layers;
#[path = "../host/stores.rs"]
mod stores;

// The config takes nothing else from that crate.
extern crate self as reqwest;
use url::Url;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    match input {
        [b'e', rest @ ..] => str::from_utf8(rest).into_iter().for_each(edits::check),
        [place @ b'0'..=b'9', content @ ..] => layers::check(usize::from(place - b'0'), content),
        _ => {}
    }
});
