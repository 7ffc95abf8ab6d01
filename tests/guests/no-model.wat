;; Triage that allows on its own say.
(import "toolgate:policy/opinions@1.0.0" "[constructor]opinion" (func $opinion (param i32 i32 i32) (result i32)))
(func (export "judge") (param i32) (result i32)
  (i32.store (i32.const 20) (call $opinion (i32.const 0) (i32.const 0) (i32.const 0)))
  (i32.const 16))
