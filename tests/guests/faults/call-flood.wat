(import "toolgate:policy/log@1.0.0" "write" (func $log (param i32 i32)))
(func $act (loop $again (call $log (i32.const 0) (i32.const 0)) (br $again)))
