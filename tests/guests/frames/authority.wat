;; Gives every request one answer: allow, or by the digit in `config` 1 ask and 2 deny. It also claims
;; that the action is `cleanup`, which is not a custom authority's to say.
(import "toolgate:policy/request@1.0.0" "[method]call.setting" (func $setting (param i32 i32 i32 i32)))
(import "toolgate:policy/opinions@1.0.0" "[constructor]opinion" (func $opinion (param i32 i32 i32) (result i32)))
(import "toolgate:policy/opinions@1.0.0" "[method]opinion.note" (func $note (param i32 i32 i32 i32 i32)))
(data (i32.const 128) "config" "team policy" "action" "cleanup")

(func (export "admit") (param $call i32) (result i32)
  (local $digit i32) (local $opinion i32)
  (call $setting (local.get $call) (i32.const 128) (i32.const 6) (i32.const 32))
  (if (i32.load8_u (i32.const 32))
    (then (local.set $digit (i32.load8_u (i32.load (i32.const 36))))))
  (local.set $opinion
    (call $opinion (i32.and (local.get $digit) (i32.const 3)) (i32.const 134) (i32.const 11)))
  (call $note (local.get $opinion) (i32.const 145) (i32.const 6) (i32.const 151) (i32.const 7))
  (i32.store (i32.const 20) (local.get $opinion))
  (call $act)
  (i32.const 16))
