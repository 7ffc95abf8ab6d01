;; Traps if an instance is used twice.
(global $used (mut i32) (i32.const 0))
(func $act
  (if (i32.or (global.get $used) (i32.load (i32.const 256))) (then unreachable))
  (global.set $used (i32.const 1))
  (i32.store (i32.const 256) (i32.const 1)))
