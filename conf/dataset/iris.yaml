name: iris
