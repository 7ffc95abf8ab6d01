;; The export's result is at 16, and scratch at 32. Data starts at 256, and the heap at 4096.
(memory (export "memory") 32)
(global $heap (mut i32) (i32.const 4096))
(func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
  (global.get $heap)
  (global.set $heap
    (i32.and (i32.add (i32.add (global.get $heap) (local.get $size)) (i32.const 7)) (i32.const -8))))
