(data (i32.const 256) "no such team")
(func $act
  (i32.store (i32.const 16) (i32.const 1))
  (i32.store (i32.const 20) (i32.const 256))
  (i32.store (i32.const 24) (i32.const 12)))
