(import "toolgate:policy/model@1.0.0" "complete" (func $complete (param i32 i32)))
(func $act (call $complete (i32.const 0) (i32.const 32)))
