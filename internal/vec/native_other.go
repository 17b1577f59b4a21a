package vec

func native() *Kit { return Portable }
