(import "toolgate:policy/log@1.0.0" "write" (func $log (param i32 i32)))
(func $act (loop $again (call $log (i32.const 0x10000) (i32.const 0x100000)) (br $again)))
