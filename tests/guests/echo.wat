;; Triage that denies, and gives as its reason the heap: all that the host told it.
(import "toolgate:policy/request@1.0.0" "[method]call.input" (func $input (param i32 i32)))
(import "toolgate:policy/request@1.0.0" "[method]call.context" (func $context (param i32 i32 i32 i32)))
(import "toolgate:policy/request@1.0.0" "[method]call.setting" (func $setting (param i32 i32 i32 i32)))
(import "toolgate:policy/request@1.0.0" "[method]call.operations" (func $operations (param i32 i32)))
(import "toolgate:policy/request@1.0.0" "[method]operation.words" (func $words (param i32 i32)))
(import "toolgate:policy/opinions@1.0.0" "[constructor]opinion" (func $opinion (param i32 i32 i32) (result i32)))
(data (i32.const 256) "judge" "user-messages")

(func (export "judge") (param $call i32) (result i32)
  (local $at i32)
  (call $input (local.get $call) (i32.const 32))
  (call $setting (local.get $call) (i32.const 256) (i32.const 5) (i32.const 32))
  (call $context (local.get $call) (i32.const 261) (i32.const 13) (i32.const 32))
  (call $operations (local.get $call) (i32.const 32))
  (call $words (i32.load (i32.load (i32.const 32))) (i32.const 32))
  ;; Pointers lie between the strings, and a reason must be UTF-8.
  (local.set $at (i32.const 4096))
  (loop $each
    (i32.store8 (local.get $at) (i32.and (i32.load8_u (local.get $at)) (i32.const 0x7f)))
    (br_if $each
      (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (global.get $heap))))
  (i32.store (i32.const 20)
    (call $opinion (i32.const 2) (i32.const 4096) (i32.sub (global.get $heap) (i32.const 4096))))
  (i32.const 16))
