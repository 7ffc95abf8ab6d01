;; The message lies outside memory.
(func $act
  (i32.store (i32.const 16) (i32.const 1))
  (i32.store (i32.const 20) (i32.const 0x7fff0000))
  (i32.store (i32.const 24) (i32.const 64)))
