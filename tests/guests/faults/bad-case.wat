;; The result is neither `ok` nor `err`.
(func $act (i32.store (i32.const 16) (i32.const 7)))
