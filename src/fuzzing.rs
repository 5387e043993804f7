//! What the targets in `fuzz/` call. Each must return, without a panic, for any bytes.

use bstr::ByteSlice;

use crate::filecheck::Memory;

/// Ends a search that is slow within its limits, which would only waste the fuzzer's time.
const POLLS: usize = 8;

const OPTIONS: [&str; 8] = [
    "-vv",
    "--color",
    "--ignore-case",
    "--match-full-lines",
    "--strict-whitespace",
    "--enable-var-scope",
    "--dump-input=never",
    "--implicit-check-not=[[#@LINE]]{{z+}}",
];

/// `data` is a byte that selects options, a check file, a NUL and an input.
pub fn check_file(data: &[u8]) {
    if let [selected, rest @ ..] = data {
        let (checks, input) = rest.split_once_str("\0").unwrap_or((rest, rest));
        let options: Vec<_> = (0..8)
            .filter(|bit| selected >> bit & 1 != 0)
            .map(|bit| OPTIONS[bit])
            .collect();
        Memory::new(checks, input, POLLS).check(&options);
    }
}

/// `data` is a pattern, a line break and an input.
pub fn pattern(data: &[u8]) {
    let (pattern, input) = data.split_once_str("\n").unwrap_or((data, data));
    let checks = [b"CHECK-COUNT-2: ", pattern, b"\n"].concat();
    Memory::new(&checks, input, POLLS).check(&["-v", "-DS=a", "-D#N=5", "-D#%x,H=255"]);
}
