;; Calls the model, and allows whatever it says.
(import "toolgate:policy/model@1.0.0" "[constructor]prompt" (func $prompt (param i32 i32 i32 i32) (result i32)))
(import "toolgate:policy/model@1.0.0" "complete" (func $complete (param i32 i32)))
(import "toolgate:policy/opinions@1.0.0" "[constructor]opinion" (func $opinion (param i32 i32 i32) (result i32)))
(data (i32.const 128) "fine by me" "API_KEY=from-the-guest")

(func $consult
  (call $complete
    (call $prompt (i32.const 128) (i32.const 10) (i32.const 138) (i32.const 22)) (i32.const 32)))

(func (export "judge") (param $call i32) (result i32)
  (call $consult)
  (i32.store (i32.const 20) (call $opinion (i32.const 0) (i32.const 128) (i32.const 10)))
  (call $act)
  (i32.const 16))
