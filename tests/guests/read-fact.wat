(import "toolgate:policy/facts@1.0.0" "read-text" (func $read-text (param i32 i32 i32)))
(data (i32.const 256) "/made/up/notes")
(func $act (call $read-text (i32.const 256) (i32.const 14) (i32.const 32)))
