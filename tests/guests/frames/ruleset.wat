;; Gives every operation one answer: allow, or by the digit in `config` 1 ask, 2 deny, and 5 an ask
;; for a person.
(import "toolgate:policy/request@1.0.0" "[method]call.operations" (func $operations (param i32 i32)))
(import "toolgate:policy/request@1.0.0" "[method]call.setting" (func $setting (param i32 i32 i32 i32)))
(import "toolgate:policy/answers@1.0.0" "give" (func $give (param i32 i32 i32 i32) (result i32)))
(import "toolgate:policy/answers@1.0.0" "[method]answer.require-person" (func $require-person (param i32)))
(data (i32.const 128) "config" "team policy")
(global $operation (mut i32) (i32.const 0))

(func (export "evaluate") (param $call i32) (result i32)
  (local $digit i32) (local $next i32) (local $left i32) (local $answer i32)
  (call $setting (local.get $call) (i32.const 128) (i32.const 6) (i32.const 32))
  (if (i32.load8_u (i32.const 32))
    (then (local.set $digit (i32.load8_u (i32.load (i32.const 36))))))
  (call $operations (local.get $call) (i32.const 32))
  (local.set $next (i32.load (i32.const 32)))
  (local.set $left (i32.load (i32.const 36)))
  (loop $each
    (global.set $operation (i32.load (local.get $next)))
    (local.set $answer
      (call $give (global.get $operation) (i32.and (local.get $digit) (i32.const 3))
        (i32.const 134) (i32.const 11)))
    (if (i32.and (local.get $digit) (i32.const 4))
      (then (call $require-person (local.get $answer))))
    (local.set $next (i32.add (local.get $next) (i32.const 4)))
    (br_if $each (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
  (call $act)
  (i32.const 16))
