(import "toolgate:policy/builtin@1.0.0" "surfaces" (func $surfaces (param i32)))
(func $act (call $surfaces (i32.const 32)))
