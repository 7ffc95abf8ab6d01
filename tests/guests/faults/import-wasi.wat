(import "wasi:random/random@0.2.0" "get-random-u64" (func $random (result i64)))
(func $act (drop (call $random)))
