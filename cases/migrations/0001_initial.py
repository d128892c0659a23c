from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Attester',
            fields=[
                ('id', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('public_key', models.CharField(max_length=64)),
                ('created_at', models.DateTimeField()),
                ('revoked_at', models.DateTimeField(null=True)),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Case',
            fields=[
                ('id', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('key', models.CharField(max_length=64, unique=True)),
                ('case_id', models.CharField(max_length=200)),
                ('revision', models.PositiveIntegerField(default=1)),
                ('facts', models.CharField(max_length=64)),
                ('decide', models.BooleanField(default=True)),
                ('decided_revision', models.PositiveIntegerField(default=0)),
                ('created_at', models.DateTimeField()),
            ],
            options={
                'default_permissions': (),
            },
        ),
    ]
