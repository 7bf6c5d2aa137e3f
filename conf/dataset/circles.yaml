name: circles
