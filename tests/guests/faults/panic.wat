(import "toolgate:policy/log@1.0.0" "write" (func $log (param i32 i32)))
(data (i32.const 256) "index out of bounds")
(func $act (call $log (i32.const 256) (i32.const 19)) unreachable)
