(import "$root" "now" (func $now (result i64)))
(func $act (drop (call $now)))
